site_name: gainwise
site_dir: build/site
use_directory_urls: false
strict: true
hooks: [manual/site.py]
theme:
  name: mkdocs
  highlightjs: false
plugins: [search]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: index.md
  - concepts.md
  - workbench.md
  - Guides:
      - guides/credit.md
      - guides/own-model.md
      - guides/fraud.md
      - guides/retention.md
      - guides/routing.md
      - guides/watching.md
      - guides/clinic.md
      - guides/next-test.md
      - guides/two-scores.md
      - guides/sshd.md
      - guides/probability-table.md
  - Make a rule:
      - files.md
      - records.md
      - checks.md
      - models.md
      - readable.md
      - policy.md
      - effects.md
      - plans.md
      - roc.md
      - combining.md
  - Show why:
      - explanations.md
      - report.md
  - Put it to work:
      - programs.md
      - mlflow.md
      - sql.md
      - service.md
      - spark.md
      - scikit-learn.md
      - monitoring.md
  - Look up:
      - reference/commands.md
      - reference/python.md
      - reference/json.md
      - methods.md
      - benchmarks.md
      - changelog.md
      - compatibility.md
      - architecture.md
