site_name: noisyor
site_dir: build/site
use_directory_urls: false
theme:
  name: material
  font: false
markdown_extensions: [pymdownx.superfences]
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            inherited_members: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tasks: [data.md, words.md, meaning.md, report.md, analysis.md, serving.md, python.md, networks.md, mbest.md, matrices.md]
  - At scale: [clusters.md, gpu.md]
  - Reference: [configuration.md, reference.md, glossary.md]
  - Background: [method.md, results.md, experiments.md, architecture.md]
