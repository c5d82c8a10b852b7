# Files are read together, since a job fits or not by the node groups beside it.
- id: nodegap
  name: nodegap
  description: Catch requests for AWS nodes that can never be met.
  entry: nodegap diagnose
  args: ["."]
  language: python
  pass_filenames: false
  files: \.(ya?ml|json|tf|tfvars|tofu|template)$
