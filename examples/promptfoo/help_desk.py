ANSWERS = {
    "open": "We are open from 9:00 to 18:00, Monday to Saturday.",
    "puncture": "Mending a puncture costs 12 euros.",
    "hire": "You can hire one by the day, against a deposit.",
}


def call_api(prompt, options, context):
    found = (answer for word, answer in ANSWERS.items() if word in prompt.lower())
    return {"output": f"{next(found, 'Sorry, I do not know.')} {options['config']['closing']}"}
