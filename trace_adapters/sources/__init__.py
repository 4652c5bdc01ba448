"""Where trace files come from: a folder, a file, an archive or a bucket."""
