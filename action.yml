name: protodump
description: Report how a pull request changes its models, and fail on the changes that you choose.
inputs:
  base:
    description: The branch or commit to compare with, from where the two parted. By default the pull request's base, or the commit before a push.
    default: ""
  paths:
    description: Limit the check to these paths, one on each line.
    default: ""
  fail-on:
    description: Categories that fail the check, or breaking, all or none. By default the policy file decides.
    default: ""
  ignore:
    description: Categories to leave out.
    default: ""
  config:
    description: The policy file, in place of the nearest one. It is read as the base has it.
    default: ""
  extras:
    description: The extras to install, with commas between them.
    default: all
  comment:
    description: Set to true to keep the report in a comment on the pull request.
    default: "false"
  token:
    description: For the comment. It needs to write to pull requests.
    default: ${{ github.token }}
  artifact:
    description: The name under which the HTML page is kept. Leave it empty to keep none.
    default: protodump-report
outputs:
  verdict:
    description: One of same, allowed, different, incomplete and error.
    value: ${{ steps.compare.outputs.verdict }}
  models:
    description: How many models the report has.
    value: ${{ steps.compare.outputs.models }}
  json:
    description: The path of the JSON report.
    value: ${{ steps.compare.outputs.json }}
  markdown:
    description: The path of the Markdown report.
    value: ${{ steps.compare.outputs.markdown }}
  junit:
    description: The path of the JUnit report.
    value: ${{ steps.compare.outputs.junit }}
  html:
    description: The path of the HTML page, if one could be drawn.
    value: ${{ steps.compare.outputs.html }}
runs:
  using: composite
  steps:
    - name: Install protodump
      id: install
      shell: bash
      env:
        PROTODUMP_EXTRAS: ${{ inputs.extras }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
    - name: Compare models
      id: compare
      shell: bash
      env:
        PROTODUMP_PYTHON: ${{ steps.install.outputs.python }}
        PROTODUMP_BASE: ${{ inputs.base }}
        PROTODUMP_PATHS: ${{ inputs.paths }}
        PROTODUMP_FAIL_ON: ${{ inputs.fail-on }}
        PROTODUMP_IGNORE: ${{ inputs.ignore }}
        PROTODUMP_CONFIG: ${{ inputs.config }}
        PROTODUMP_COMMENT: ${{ inputs.comment }}
        PROTODUMP_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/action/compare.sh"
    - name: Keep the page
      if: ${{ !cancelled() && inputs.artifact != '' && steps.compare.outputs.html != '' && steps.compare.outputs.models != '0' }}
      # A full store of artifacts says nothing about the models.
      continue-on-error: true
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.compare.outputs.html }}
        overwrite: true
