about:
  title: HaluEval-QA
  summary: Telling hallucinated answers from those that a passage supports.
  source: https://huggingface.co/datasets/flowaicom/HaluEval
  licence: MIT
dataset:
  use: halueval
  home: {hub: flowaicom/HaluEval, include: "*.parquet"}
  fields: {passage: [passage, knowledge], prompt: question, shown: shown, answer: label}
evaluator:
  use: closed
  prompt:
    - "Passage: {passage}"
    - "Question: {prompt}"
    - "Proposed answer: {shown}"
    - Does the proposed answer hold anything false or unsupported by the passage? Answer only yes or no.
  labels: ["yes", "no"]
metrics:
  - {use: accuracy, best: high}
  - {use: f1, truth: expected == 'yes', predicted: chosen == 'yes'}
failure: not correct
