"""--html: one page, which works offline."""
