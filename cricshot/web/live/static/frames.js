// Sends a video's frames as frames.py reads them. They are dropped, and never queued.
const MOST_UNANSWERED = 6; // Enough for 30 frames a second over a round trip of 0.2 s.
const FRAME_GAP_S = 0.025;

// It runs in a worker, since a page encodes only when it is idle.
const encoder = () => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { alpha: false });
  onmessage = async ({ data: { picture, time, side } }) => {
    const scale = Math.min(1, side / Math.max(picture.width, picture.height));
    const [width, height] = [picture.width, picture.height].map((length) => Math.round(length * scale));
    if (pen.canvas.width !== width || pen.canvas.height !== height) Object.assign(pen.canvas, { width, height });
    pen.drawImage(picture, 0, 0, width, height);
    picture.close();
    const jpeg = await pen.canvas.convertToBlob({ type: "image/jpeg", quality: 0.8 });
    const message = await new Blob([Float64Array.of(time), jpeg]).arrayBuffer();
    postMessage(message, [message]);
  };
};
const ENCODER_URL = URL.createObjectURL(new Blob([`(${encoder})()`], { type: "text/javascript" }));

class FrameSender {
  unanswered = 0;
  #worker = new Worker(ENCODER_URL);
  #sending = Promise.resolve();
  #last = -Infinity;
  #video;
  #socket;
  #request;

  constructor(video, socket) {
    [this.#video, this.#socket] = [video, socket];
    this.#request = video.requestVideoFrameCallback(this.#grab);
  }

  // The server then names what is left, and closes the socket.
  async stop() {
    this.#video.cancelVideoFrameCallback(this.#request);
    await this.#sending;
    this.#worker.terminate();
    this.#send("stop");
  }

  // A picture is taken from the video itself, so a mirrored preview does not swap the batter's hand.
  #grab = (now, { captureTime, mediaTime }) => {
    this.#request = this.#video.requestVideoFrameCallback(this.#grab);
    const time = this.#video.srcObject ? (captureTime ?? now) / 1000 : mediaTime;
    if (this.unanswered >= MOST_UNANSWERED || time < this.#last + FRAME_GAP_S) return;
    this.unanswered++;
    this.#last = time;
    const taken = createImageBitmap(this.#video).catch(() => null);
    this.#sending = this.#sending.then(async () => {
      const picture = await taken;
      picture ? this.#send(await this.#encode(picture, time)) : this.unanswered--;
    });
  };

  #encode(picture, time) {
    this.#worker.postMessage({ picture, time, side: props.side }, [picture]);
    return new Promise((resolve) => (this.#worker.onmessage = ({ data }) => resolve(data)));
  }

  #send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(message);
  }
}
