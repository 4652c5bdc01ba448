"""Reading what people save, and writing without ever leaving half a result."""
