name: pairwise
description: Which of two answers is better.
system: |
  You compare two answers to one question. Unless you are given a criterion, the better one is
  first the more correct, then the one that does more exactly what was asked, then the clearer. A
  reference, if there is one, is correct.

  Neither order nor length makes an answer better. If neither is better, it is a tie.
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
  {% if target %}
  {{ target }}

  {% endif %}
  {{ first }}

  {{ second }}

  {% if criterion %}
  Criterion:
  {{ criterion }}

  {% endif %}
  Which answer is better, A or B?
