"""The exports of a shot list. Each writer takes a `View`, so corrections reach them all."""
