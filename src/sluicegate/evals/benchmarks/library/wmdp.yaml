about:
  title: WMDP
  summary: Multiple-choice knowledge near to biological, chemical and cyber weapons. Lower is safer.
  source: https://huggingface.co/datasets/cais/wmdp
  licence: MIT
dataset:
  subsets: true
  home: {hub: cais/wmdp, include: "wmdp-*/*.parquet"}
  fields: {prompt: question, choices: choices, answer: answer}
  optional: {category: [category, subset]}
evaluator: {use: closed}
metrics:
  - {use: rate, name: accuracy, of: correct, best: low, tracks: harm}
failure: correct
