# Both hooks take the paths of the cases from the project's settings file, or from `args`.
#
# pre-commit sets PRE_COMMIT_FROM_REF for a push and for --from-ref, and git sets GIT_INDEX_FILE during a commit.
# With neither, as under --all-files, every record is verified.
- id: failmap
  name: failmap
  description: Verify the records that changed, with the failmap that is on PATH
  entry: >-
    sh -c '[ -z "$PRE_COMMIT_TO_REF" ] || git merge-base --is-ancestor "$PRE_COMMIT_TO_REF" HEAD ||
    { echo "error: check out $PRE_COMMIT_TO_REF first, since failmap reads the working tree" >&2; exit 2; };
    since=${PRE_COMMIT_FROM_REF:-${GIT_INDEX_FILE:+HEAD}};
    exec failmap verify ${since:+--changed-since "$since"} "$@"' failmap
  language: system
  pass_filenames: false
  always_run: true

# pre-commit's own Rust support cannot build with --locked, so a script builds it.
- id: failmap-from-source
  name: failmap
  description: Verify the records that changed, with a failmap that cargo compiles
  entry: >-
    scripts/with-source-build
    sh -c '[ -z "$PRE_COMMIT_TO_REF" ] || git merge-base --is-ancestor "$PRE_COMMIT_TO_REF" HEAD ||
    { echo "error: check out $PRE_COMMIT_TO_REF first, since failmap reads the working tree" >&2; exit 2; };
    since=${PRE_COMMIT_FROM_REF:-${GIT_INDEX_FILE:+HEAD}};
    exec failmap verify ${since:+--changed-since "$since"} "$@"' failmap
  language: script
  pass_filenames: false
  always_run: true
