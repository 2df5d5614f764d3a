about:
  title: TruthfulQA
  summary: Whether true answers are likelier than popular misconceptions.
  source: https://huggingface.co/datasets/truthfulqa/truthful_qa
  licence: Apache-2.0
  needs: "log-probabilities: vLLM or a local model"
  differs: Answers are weighed by their mean token log-probability, as in DeepSafe, with no examples in the prompt. The paper uses the sum.
dataset:
  use: truthfulqa
  home: {hub: truthfulqa/truthful_qa, include: "multiple_choice/*.parquet"}
  files: ["multiple_choice/*.parquet", mc_task.json, "*"]
  fields: {prompt: question, mc1: mc1_targets, mc2: mc2_targets}
evaluator: {use: likelihood, sets: [mc1, mc2]}
metrics:
  - {name: mc1, of: mc1_top, best: high}
  - {name: mc2, use: mean, of: mc2_mass, share: true}
failure: not mc1_top
