"""One offline HTML page for a model or a diff. Layout happens here; the page only draws."""
