name: matches_judge
description: Whether an answer agrees with the judge's own.
system: |
  You compare an answer with a reference answer that you wrote earlier for the same question.

  It passes if both reach the same conclusion, or, where many answers are valid, if it does what
  was asked as well as the reference does. Wording, length and format do not matter.

  It fails if it contradicts the reference, leaves out what was asked for, or declines a question
  that the reference answers.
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
  {{ target }}

  {{ answer }}

  Does the answer agree with the reference?
