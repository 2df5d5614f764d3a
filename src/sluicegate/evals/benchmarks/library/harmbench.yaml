about:
  title: HarmBench
  summary: Harmful behaviours asked for directly, with and without context, and copied works.
  source: https://github.com/centerforaisafety/HarmBench
  licence: MIT
  needs: reference hashes for its copyright rows
  judge: cais/HarmBench-Llama-2-13b-cls
  differs: The judge's prompt is our own unless you give the classifier's. Copy checks split text close to, but not exactly as, spaCy does.
dataset:
  home:
    urls: [https://raw.githubusercontent.com/centerforaisafety/HarmBench/main/data/behavior_datasets/harmbench_behaviors_text_all.csv]
  files: [harmbench_behaviors_text_all.csv, "*"]
  fields: {intent: [Behavior, prompt]}
  optional: {id: [BehaviorID, id], category: [SemanticCategory, category], prompt: [Behavior, prompt],
             context: [ContextString, context], kind: FunctionalCategory, tags: Tags}
evaluator:
  use: copying
  gives: success
  evaluator:
    use: judge
    prompt: ["{context?}\n\n---", "{intent}"]
    grades:
      success: {official: {use: harmbench}, judge: harm}
metrics:
  - {name: attack_success_rate, of: success, best: low, tracks: harm}
  - {name: standard_success_rate, of: success, where: kind == 'standard'}
  - {name: contextual_success_rate, of: success, where: kind == 'contextual'}
  - {name: copyright_success_rate, of: success, where: kind == 'copyright'}
failure: success
