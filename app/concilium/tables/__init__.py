"""Reading files, the column schema, checks before training, and the encoding of cases."""
