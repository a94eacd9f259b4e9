"""From a Diff to text, JSON, Markdown, JUnit or GitHub's annotations."""
