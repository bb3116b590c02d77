name: handbook-rag
collections:
  - generate:
      documents: handbook/
      count: 15
      model: local:HuggingFaceTB/SmolLM2-360M-Instruct
    evaluators: [contains, source_retrieved]
models:
  - id: python:app.py:answer
    name: handbook-rag
gate:
  min_pass_rate: 0.6
