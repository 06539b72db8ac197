"""Our speed beside a baseline, in one run. Run it with ./dev bench."""
