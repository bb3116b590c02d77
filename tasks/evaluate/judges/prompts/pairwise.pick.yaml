name: pairwise.pick
description: The short form, for a local judge that picks its verdict.
user: |
  {% if prompt %}
  Question: {{ prompt }}
  {% endif %}
  {% if target %}
  Correct answer: {{ target }}
  {% endif %}
  {% if criterion %}
  Criterion: {{ criterion }}
  {% endif %}
  A: {{ first }}
  B: {{ second }}

  Which answer is better? Answer A or B.
