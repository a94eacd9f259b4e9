"""Choose a report by the name of its format."""

from protodump.reports.entries import Entry, ReportOptions, overall_headline, overall_verdict, text_report


def report(entries: list[Entry], options: ReportOptions, several: bool) -> str:
    """`several` is for folders and revisions, however many models they hold. HTML is the viewer's."""
    if options.format == "json":
        return _json(entries, several)
    if options.format == "markdown":
        from protodump.reports.markdown import markdown_report

        return markdown_report(entries, several)
    if options.format == "junit":
        from protodump.reports.junit import junit_report

        return junit_report(entries)
    if options.format == "github":
        from protodump.reports.github import annotations

        return annotations(entries) + text_report(entries, options, several)
    return text_report(entries, options, several)


def _json(entries: list[Entry], several: bool) -> str:
    from protodump.reports.json_report import FORMAT_VERSION, json_text, portable

    if not several:
        return json_text(entries[0].data)
    models = []
    for entry in entries:
        bare = {"format_version": FORMAT_VERSION, "verdict": entry.verdict, "summary": entry.headline}
        own = portable({"path": entry.path, "status": entry.status} | bare | {"changes": [], "not_compared": []})
        models.append(own | entry.data)
    verdict, summary = overall_verdict(entries), overall_headline(entries)
    return json_text({"format_version": FORMAT_VERSION, "verdict": verdict, "summary": summary, "models": models})
