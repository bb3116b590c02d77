name: matches_ground_truth
description: Whether an answer agrees with a reference answer.
system: |
  You grade an answer against reference answers that are known to be right. Agreeing with any one
  reference is enough.

  It passes if it gives the same facts, in any wording, language or format, or a more precise form
  of them. Further detail is fine unless it contradicts the reference.

  It fails if it contradicts the reference, leaves out what was asked for, declines to answer, or
  offers several alternatives without choosing. Mentioning the reference only to reject it fails.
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

  Is the answer correct?
