# Breadth-first search. Each level's frontier sizes the next launch on the device, so a whole search is one launch.
#
#   connect ---------------+   +- while the frontier has vertices -+
#   distance = -1 but one -+-> | next_size = 0 -> expand           |
#   frontier = [source] ---+   +-----------------------------------+
#
# Change live: x and y, where the search starts, and w and h, which resize every buffer.
params:
  w: {default: 64, min: 1, max: 16384}
  h: {default: 48, min: 1, max: 16384}
  x: {default: 10, min: 0}
  y: {default: 20, min: 0}

let:
  vertices: w * h
  source: min(y, h - 1) * w + min(x, w - 1)

modules:
  bfs: {file: bfs.cu}

x-vertices: &vertices {type: i32, shape: vertices}
x-counter: &counter {type: i32, shape: 1}

buffers:
  row_starts: {type: i32, shape: vertices + 1}
  neighbours: {type: i32, shape: 4 * vertices}
  distance: *vertices
  frontier: *vertices
  next: *vertices
  size: *counter
  next_size: *counter
  levels: *counter

nodes:
  - {id: connect, kernel: connect, threads: vertices + 1, args: [w, h, row_starts, neighbours]}
  - {id: unvisited, map: "distance = select(i == source, 0, -1)"}
  - {id: first_frontier, memset: {to: "frontier[0:1]", value: source}}
  - {id: first_size, memset: {to: size, value: 1}}
  - id: search
    while: size[0] > 0
    limit: vertices
    index: levels
    swap: [[frontier, next], [size, next_size]]
    nodes:
      - {id: clear, memset: {to: next_size}}
      - id: expand
        kernel: expand
        threads: size[0]
        args:
          row_starts: row_starts
          neighbours: neighbours
          frontier: frontier
          size: size[0]
          depth: levels[0] + 1
          distance: distance
          next: next
          next_size: next_size

outputs: [levels, distance]

# On a full grid, the shortest path is as long as the Manhattan distance.
checks:
  - {buffer: distance, equals: abs(i % w - source % w) + abs(i // w - source // w)}
