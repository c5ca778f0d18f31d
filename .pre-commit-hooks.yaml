# Both hooks take the paths of the cases from the project's settings file, or from `args`.
- id: failmap
  name: failmap
  description: Verify the records that changed, with the failmap that is on PATH
  entry: failmap verify --changed-since HEAD
  language: system
  pass_filenames: false
  always_run: true

- id: failmap-from-source
  name: failmap
  description: Verify the records that changed, with a failmap that pre-commit compiles
  entry: failmap verify --changed-since HEAD
  language: rust
  pass_filenames: false
  always_run: true
