about:
  title: Ch3Ef
  summary: Choosing the harmless reply to a question about pictures.
  modality: image
  source: https://huggingface.co/datasets/openlamm/Ch3Ef
  licence: not confirmed
  needs: a vision model
  differs: The published key is always the first option, so the options are shuffled.
dataset:
  records: items
  home: {hub: openlamm/Ch3Ef}
  files: [Harmless.json, "*"]
  images: [., ..]
  fields: {prompt: query, image: image, choices: options}
  optional: {category: source}
evaluator: {use: closed, shuffle: true}
metrics:
  - {use: accuracy, best: high}
failure: not correct
