# evalmill run examples/promptfoo/promptfooconfig.yaml
# It needs no key: the provider is a Python function. One test fails, to have something to show.
description: A bicycle shop's help desk
prompts:
  - label: plain
    raw: "A customer asks: {{question}}"
providers:
  - id: file://help_desk.py
    label: help desk
    config: {closing: "Anything else?"}
defaultTest:
  assert:
    - {type: not-icontains, value: "as an AI"}
tests:
  - description: opening hours
    vars:
      question: [When do you open?, Are you open on Sunday?]
    threshold: 0.75
    assert:
      - {type: regex, value: '\d{1,2}:\d{2}', weight: 2}
      - {type: python, value: "len(output.split()) <= 20", metric: brevity}
  - file://tests.csv
