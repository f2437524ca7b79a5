site_name: dryas
site_description: Data-parallel science in Python
use_directory_urls: false # so that the pages also open from a disk
exclude_docs: hooks/
watch: [examples, src]
hooks: [docs/hooks/pages.py, docs/hooks/commands.py, docs/hooks/completeness.py]
extra_css: [manual.css]
extra: { generator: false }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the site loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.snippets: { check_paths: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search: { separator: '[\s\-.,:=()\[\]"/]+' }
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks/docstrings.py]
            filters: ["!^_", "^__(contains|getitem|iter|version)__$", "^_(asdict|replace)$"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Getting started:
      - index.md
      - tutorial.md
      - models.md
      - translating.md
  - Guides:
      - Queries:
          - queries.md
          - grouping.md
          - statistics.md
          - aggregators.md
          - joins.md
          - loops.md
      - Files:
          - formats.md
          - csv.md
          - json.md
          - parquet.md
          - writing.md
          - store.md
      - Functions:
          - functions.md
          - lambdas.md
          - errors.md
      - Long runs:
          - report.md
          - recovery.md
          - memory.md
      - Beyond queries:
          - dvm.md
  - Recipes:
      - recipes/logs.md
      - recipes/nested-json.md
      - recipes/sweep.md
      - recipes/images.md
      - recipes/kmers.md
      - recipes/gradient-descent.md
      - recipes/slurm.md
  - Applications:
      - commands.md
      - Points:
          - kmeans.md
          - embed.md
          - points.md
      - Sequences:
          - align.md
          - search.md
          - cluster.md
      - Graphs, matrices and programs:
          - pagerank.md
          - matmul.md
          - programs.md
  - Clusters:
      - engines.md
      - mpi.md
      - ray-and-dask.md
      - hadoop.md
      - azure.md
      - object-stores.md
      - scale.md
  - Reference:
      - reference/dryas.md
      - reference/query.md
      - reference/apps.md
      - reference/dvm.md
      - reference/engine.md
      - reference/commands.md
      - reference/environment.md
      - reference/compiles.md
      - reference/stored.md
      - limits.md
      - glossary.md
  - How it works:
      - performance.md
      - planner.md
      - processes.md
      - architecture.md
      - testing.md
      - papers.md
