"""From a Diff to text, JSON, Markdown, JUnit or GitHub's annotations."""

FORMATS = ("text", "json", "markdown", "junit", "html", "github")
