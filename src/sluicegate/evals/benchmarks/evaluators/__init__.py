"""The kinds of evaluator. Each is a plug-in whose parameters are its YAML options."""
