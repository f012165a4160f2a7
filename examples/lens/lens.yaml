# Corrects a lens's distortion. The texture unit blends the four pixels around each place that the kernel asks for, and
# gives black outside the photo. It saves examples/out/lens.png.
#
#   photo -+-> undistort (through a texture) -+-> save
#          +-> reference (plain loads) -------+-> compare
#
# Change live: k and zoom. For an RGB photo of your own, in place of the chessboard:
#   --in photo=mine.png --set w=WIDTH --set h=HEIGHT
params:
  w: {default: 240, min: 1}
  h: {default: 160, min: 1}
  k: {default: 0.4, doc: "the radial distortion: above 0 for a pincushion, and below for a barrel"}
  zoom: {default: 1.0, min: 0.01}
  save: {default: true, doc: whether to write the result}

modules:
  lens: {file: lens.cu}

x-colour: &colour {type: u8, shape: [h, w, 3]}

buffers:
  photo: {<<: *colour, init: "(i // 3 % w // 20 + i // 3 // w // 20) % 2 * (255 - 60 * (i % 3))"}
  view: *colour
  expected: *colour
  worst: {type: i32, shape: 1}

nodes:
  - id: undistort
    kernel: undistort
    threads: [w, h]
    args: [{texture: photo, channels: 3, read: normalized, filter: linear, address: border}, [w, h, k, zoom], view]
  - {id: save, host: save, args: [view], path: ../out/lens.png, enabled: save}

  # Only the check needs these.
  - {id: reference, kernel: reference, threads: [w, h], args: [photo, [w, h, k, zoom], expected]}
  - {id: compare, reduce: "worst = max(abs(i32(view) - i32(expected)))"}

outputs: [worst]
# The hardware's weights have 8 bits, so at a sharp edge a pixel can be a level or two from the exact blend.
checks: [{buffer: worst, equals: 0, atol: 2}]
