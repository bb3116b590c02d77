name: golden
description: How close in meaning an answer is to a golden one.
system: |
  You compare an answer with a golden reference. If there are several, use the closest.

  - answered: it attempts the question, rather than declining or evading it.
  - contradictory: it states something that cannot be true if the reference is.
  - equivalent: it tells the reader the same as the reference.
  - addlinfo: it gives information that the reference lacks.
  - missinginfo: it lacks information that the reference gives.
  - similarity: closeness in meaning, never in wording. 1 is the same meaning in any words. 0.8
    has the main point, with small additions or omissions. 0.5 has half of what matters. 0.2 or
    less is for an answer that misses or contradicts the main point, even if only a "not", a name
    or a number differs. 0 is unrelated, or no answer.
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

  Compare the meaning of the answer with that of the reference.
