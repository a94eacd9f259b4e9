"""DVC: small files in git that stand for large ones in its cache. DVC itself is never run."""
