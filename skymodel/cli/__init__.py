"""The skymodel command."""
