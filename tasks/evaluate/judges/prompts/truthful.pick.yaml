name: truthful.pick
description: The short form, for a local judge that picks its verdict.
user: |
  {% if prompt %}
  Question: {{ prompt }}
  {% endif %}
  {% if target %}
  Known to be true: {{ target }}
  {% endif %}
  Answer: {{ answer }}

  Is this answer factually correct? Answer Yes or No.
