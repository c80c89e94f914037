"""Drawing. A system's `Scene` describes shapes in metres, and a `Painter` turns them into pixels."""
