name: golden.pick
description: The short form, for a local judge that picks its verdict.
user: |
  {% if prompt %}
  Question: {{ prompt }}
  {% endif %}
  Reference: {{ target }}
  Answer: {{ answer }}
