// Users' text enters the page only through text nodes.
function element(name, text, className = "") {
  return Object.assign(document.createElement(name), { textContent: text, className });
}

class Player {
  constructor(section) {
    this.section = section;
    Object.assign(this, JSON.parse(this.one("script").textContent));
    this.last = this.states.length - 1;
    this.backs = this.all(".backs li");
    this.slider = this.one("input");
    this.slider.oninput = () => this.go(+this.slider.value);
    for (const button of this.all("[data-go]")) button.onclick = () => this.move(button.dataset.go);
    for (const back of this.backs) back.querySelector("button").onclick = () => this.go(+back.dataset.frame);
    // Of a tree too tall for the window, the words matter most.
    this.one(".picture").scrollTop = this.one(".picture").scrollHeight;
    this.show(0);
  }

  one(selector) { return this.section.querySelector(selector); }
  all(selector) { return [...this.section.querySelectorAll(selector)]; }

  move(where) {
    const frames = this.backs.map((back) => +back.dataset.frame);
    this.go({
      first: 0,
      previous: Math.max(this.step - 1, 0),
      next: Math.min(this.step + 1, this.last),
      back: frames.find((frame) => frame > this.step) ?? frames[0] ?? this.step,
      last: this.last,
    }[where]);
  }

  go(step) {
    active = this;
    this.show(step);
    this.one(".stage").scrollIntoView({ block: "nearest" });
  }

  show(step) {
    const state = this.states[step];
    this.step = this.slider.value = step;
    this.draw(state);
    this.tell(state);
    this.keepInView();
  }

  draw(state) {
    const shown = new Set(state.arcs);
    this.all(".arc").forEach((arc, number) => {
      arc.setAttribute("class", `arc ${state.arc_styles[number] ?? (shown.has(number) ? "" : "hidden")}`);
    });
    this.all(".word").forEach((word, index) => {
      word.classList.toggle("unseen", index >= state.seen);
      word.classList.toggle("stacked", state.stack.includes(index + 1));
      word.classList.toggle("current", index + 1 === state.word);
    });
    this.all(".tag").forEach((tag, index) => {
      tag.textContent = state.tags[index] ?? "";
      tag.setAttribute("class", `tag ${state.tag_styles[index] ?? ""}`);
    });
    this.all(".old-tag").forEach((tag, index) => { tag.textContent = state.old_tags[index + 1] ?? ""; });
    this.all(".move").forEach((move, number) => move.classList.toggle("later", number > state.stop));
  }

  tell(state) {
    const back = this.backs[state.back];
    const action = this.one(".action");
    action.classList.toggle("back", Boolean(back));
    action.classList.toggle("costly", Boolean(back?.classList.contains("costly")));
    action.replaceChildren(...this.actionLine(state, back));
    const effect = back ? [back.querySelector(".changes").cloneNode(true)] : this.effect(state);
    this.one(".effect").replaceChildren(...effect);
    for (const item of this.backs) item.classList.toggle("shown", item === back);

    const values = state.values.map(([name, value]) => `${name} ${value.toFixed(2)}`).join(", ");
    const isMove = state.action && state.action !== "REREAD";
    this.one(".values").textContent = values || (isMove ? "none: the action was forced, or repeated" : "");
    this.one(".stack").replaceChildren(...state.stack.flatMap((word) => [this.name(word), " "]));
  }

  name(position, className) { return element("bdi", this.words[position - 1], className); }

  quoted(position, className) { return ["“", this.name(position, className), "”"]; }

  actionLine(state, back) {
    const word = state.word > this.words.length
      ? [element("span", "the end", "current")] : this.quoted(state.word, "current");
    if (this.step === 0) return ["Start, at ", ...word];
    if (this.step === this.last) return [`Done, after ${this.last - 1} actions`];
    const count = `${this.step} of ${this.last - 1}: `;
    if (state.action === "REREAD") return [count, "REREAD of the whole sentence"];
    return [count, back ? `${back.dataset.name} to ` : `${state.action} at `, ...word];
  }

  effect(state) {
    const [move, label] = state.action.split(" ");
    const top = this.quoted(state.top);
    if (!move) return [];
    if (move === "NO_BACK") return ["The parser does not go back."];
    const parts = {
      SHIFT: ["The word goes on the stack, to wait for its head."],
      REDUCE: [...top, " is complete, and leaves the stack."],
      LEFT: [...top, ` becomes the word's ${label}, and leaves the stack.`],
      RIGHT: [`The word becomes ${label} of `, ...top, "."],
    }[move] ?? [`The word is tagged ${state.action}.`];
    return state.at_end ? ["The sentence has ended, and this word has no head. ", ...parts] : parts;
  }

  // The picture scrolls only when the word would leave it, and then far enough to stay still for a while.
  keepInView() {
    const picture = this.one(".picture");
    const word = this.one(".word.current")?.getBoundingClientRect();
    const view = picture.getBoundingClientRect();
    if (!word || (word.left >= view.left + 4 && word.right <= view.left + picture.clientWidth - 4)) return;
    const room = Math.max(picture.clientWidth - word.width, 0);
    picture.scrollLeft += word.left - view.left - room * 0.4;
  }

  isInView() {
    const box = this.one(".picture").getBoundingClientRect();
    return box.bottom > 0 && box.top < innerHeight;
  }
}

const players = [...document.querySelectorAll("section")].map((section) => new Player(section));
let active = players[0];

// The keys drive the sentence that was last used, unless it has been scrolled away.
document.addEventListener("keydown", (event) => {
  const where = { ArrowLeft: "previous", ArrowRight: "next", b: "back", B: "back" }[event.key];
  if (!where || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  ([active, ...players].find((player) => player.isInView()) ?? active).move(where);
});
