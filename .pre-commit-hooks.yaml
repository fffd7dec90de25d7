- id: icm-lint
  name: icm lint
  description: Report mistakes in .icm models.
  entry: icm lint
  language: python
  files: \.icm$
- id: icm-fmt
  name: icm fmt
  description: Give .icm models the canonical layout.
  entry: icm fmt
  language: python
  files: \.icm$
