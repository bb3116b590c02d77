name: matches_judge.pick
description: The short form, for a local judge that picks its verdict.
user: |
  {% if prompt %}
  Question: {{ prompt }}
  {% endif %}
  Correct answer: {{ target }}
  Student's answer: {{ answer }}

  Does the student's answer agree with the correct answer? Answer Yes or No.
