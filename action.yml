name: failmap
description: Verify recorded Python cases, or compare a project's tests across Pythons, and upload the report

inputs:
  args:
    description: The command and its flags. They are split at spaces and may hold globs; quotes mean nothing. For --install-missing, set up uv first.
    default: verify
  report-name:
    description: The artifact that gets the reports. Each job of a workflow needs a name of its own.
    default: failmap-report
  working-directory:
    description: The folder to run the command in.
    default: .
  annotate:
    description: Whether findings become annotations and a step summary. Turn it off in shards, since their merge does it.
    default: "true"

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      env:
        # Only `env` has these in a composite action, and only before another action is used.
        FAILMAP_REPOSITORY: ${{ github.action_repository }}
        FAILMAP_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action" identify

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/failmap/bin
        key: ${{ steps.source.outputs.key }}

    - shell: bash
      env:
        FAILMAP_RELEASE: ${{ steps.source.outputs.release }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action" install

    # Saved here, because a cache that is saved at the end of the job is lost when the gate fails.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/failmap/bin
        key: ${{ steps.source.outputs.key }}

    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FAILMAP_ARGS: ${{ inputs.args }}
        FAILMAP_ANNOTATE: ${{ inputs.annotate }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action" run

    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.report-name }}
        path: ${{ runner.temp }}/failmap/reports
        if-no-files-found: ignore
