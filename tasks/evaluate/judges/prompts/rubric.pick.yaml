name: rubric.pick
description: The short form, for a local judge that picks its verdict.
user: |
  {% if prompt %}
  Question: {{ prompt }}
  {% endif %}
  Answer: {{ answer }}
  Criterion: {{ criterion }}

  Does the answer meet the criterion? Answer Yes or No.
