# For the browser. Generous, since a pass never waits this long and the machine may be busy.
PATIENCE_MS = 120_000
