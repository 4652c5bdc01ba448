"""Numbers with a meaning that several compiled modules share."""

# In place of a lifetime: the platform's keep-alive holds, and only the cluster learns what it draws.
AS_THE_PLATFORM = -2

# In place of a node's child: it is in no heap.
UNUSED = -2
