name: rubric
description: Whether an answer meets the user's own criterion.
system: |
  You grade an assistant's answer by the criterion that you are given, and by nothing else. If it
  has several parts, the answer has to meet them all.
user: |
  {% if instruction %}
  {{ instruction }}

  {% endif %}
  {% if context %}
  {{ context }}

  {% endif %}
  {% if prompt %}
  {{ prompt }}

  {% endif %}
  {{ answer }}

  Criterion:
  {{ criterion }}

  Judge the answer. It passes only if it meets the criterion.
