"""One offline HTML page for a model or a diff.

    scenes ─▶ weight_rows, marks ─▶ paths ─▶ tree ─▶ levels ─▶ layout ─▶ content ─▶ page

All that does not depend on which layers are open is worked out here. The page's script spaces the boxes and draws them.
"""
