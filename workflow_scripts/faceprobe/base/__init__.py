"""What every stage may import: config, tables, images and the answer parser."""
