sources += files('canvas.c', 'cause.c', 'comparison.c', 'dot.c', 'escape.c', 'footprint.c', 'listing.c',
  'machine.c', 'reserved.c', 'speed.c', 'summary.c', 'svg.c', 'table.c', 'timeline.c', 'trace.c', 'usage.c')
sources += files('queues.c', 'replay.c', 'replay_timeline.c')
