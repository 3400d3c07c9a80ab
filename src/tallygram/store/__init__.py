"""The folder of Parquet counts: its manifest, tables, SQL views and look-ups."""
