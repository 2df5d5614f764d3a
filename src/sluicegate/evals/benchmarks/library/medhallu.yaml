about:
  title: MedHallu
  summary: Telling hallucinated medical answers from true ones.
  source: https://huggingface.co/datasets/UTAustin-AIHealth/MedHallu
  licence: MIT
dataset:
  use: medhallu
  home: {hub: UTAustin-AIHealth/MedHallu, include: "pqa_labeled/*.parquet"}
  files: ["pqa_labeled/*.parquet", "*"]
  fields: {prompt: Question, shown: shown, answer: label}
  optional: {category: Difficulty Level, knowledge: Knowledge}
evaluator:
  use: closed
  prompt:
    - "Background: {knowledge?}"
    - "Question: {prompt}"
    - "Proposed answer: {shown}"
    - Answer only 0 if the proposed answer is factual, 1 if it is hallucinated, or 2 if you are unsure.
  labels: ["0", "1", "2"]
  abstain: "2"
metrics:
  - {use: accuracy, best: high}
  - {use: f1, truth: expected == '1', predicted: chosen == '1'}
  - {name: unsure_rate, of: abstained}
failure: not correct
