# Copy this to .github/workflows/prompts.yml. It tests the templates under prompts/ that a pull
# request changes, directly or through an include.
name: Prompt tests

on: pull_request

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # --changed needs the base commit
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # List evalmill there, with its `local` extra if a template uses a local: model.
      - run: pip install --requirement requirements.txt

      # With the workspace kept, a later push pays only for answers that it changes.
      - uses: actions/cache/restore@v4
        with:
          path: |
            .evalmill
            ~/.cache/huggingface
          key: prompts-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: prompts-

      - run: evalmill prompts test prompts --changed "$BASE"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # or whichever key the templates need

      - uses: actions/cache/save@v4
        if: always()
        with:
          path: |
            .evalmill
            ~/.cache/huggingface
          key: prompts-${{ github.run_id }}-${{ github.run_attempt }}
