// Zoom and search for the flame graph that flame_graph.c draws. Names come from a container, so
// they are only ever read and written as textContent, and a search is never a pattern.
'use strict';
(() => {
    const SVG = 'http://www.w3.org/2000/svg';
    const HTML = 'http://www.w3.org/1999/xhtml';
    const CHARACTER_WIDTH = 7.3;
    const PADDING = 3;
    const BASELINE = 12;
    const CONTROLS_TOP = 32;
    const BAR_HEIGHT = 80;
    const STYLE = `
        [data-start] { cursor: pointer }
        [data-start].hidden { display: none }
        .caller { opacity: .5 }
        .match rect { fill: #e879f9 }
        .controls { display: flex; gap: 8px; align-items: center; height: 26px; padding: 0 2px }
        .controls *, .details { font: 12px monospace; white-space: pre }
        .search { width: 280px }
        .details { margin: 3px 2px; overflow: hidden; text-overflow: ellipsis }`;

    // The graph is a document by itself, or one of several in a page of HTML.
    const page = document.currentScript.parentNode;
    const isAlone = page === document.documentElement;
    const named = (name) => isAlone ? {id: name, class: name} : {class: name};

    // In the order drawn: the root first, and each frame before its callees.
    const frames = Array.from(page.querySelectorAll('[data-start]'), (group) => {
        const title = group.querySelector('title').textContent;
        const rect = group.querySelector('rect');
        const start = Number(group.dataset.start);
        const nameEnd = title.lastIndexOf(' (');
        return {
            group, rect, start,
            end: start + Number(group.dataset.weight),
            omitted: Number(group.dataset.omitted ?? 0),
            name: title.slice(0, nameEnd),
            amount: title.slice(nameEnd + 2, -1),
            y: Number(rect.getAttribute('y')),
            label: group.querySelector('text'),
        };
    });
    if (frames.length === 0)
        return;
    const root = frames[0];
    const left = Number(root.rect.getAttribute('x'));
    const fullWidth = Number(root.rect.getAttribute('width'));
    const frameOfGroup = new Map(frames.map((frame) => [frame.group, frame]));

    function add(parent, namespace, tag, attributes, text = '') {
        const element = parent.appendChild(document.createElementNS(namespace, tag));
        for (const [name, value] of Object.entries(attributes))
            element.setAttribute(name, value);
        element.textContent = text;
        return element;
    }

    // The controls are made here so that a viewer which runs no scripts does not show them.
    add(page, SVG, 'style', {}, STYLE);
    const bar = add(page, SVG, 'g', {});
    add(bar, SVG, 'rect', {class: 'backdrop', width: '100%', height: BAR_HEIGHT, fill: '#fff'});
    bar.append(page.querySelector('.heading'));
    const panel = add(bar, SVG, 'foreignObject',
        {x: left, y: CONTROLS_TOP, width: fullWidth, height: BAR_HEIGHT - CONTROLS_TOP});
    const controls = add(panel, HTML, 'div', named('controls'));
    const reset = add(controls, HTML, 'button', {...named('reset'), disabled: ''}, 'Reset zoom');
    const field = add(controls, HTML, 'input',
        {...named('search'), type: 'search', placeholder: isAlone ? 'Search (/ or Ctrl-F)' : 'Search',
            'aria-label': 'Search'});
    const matched = add(controls, HTML, 'span', {...named('matched'), role: 'status'});
    const HINT = 'Click a frame to zoom in. Esc clears the search, and then the zoom.';
    const details = add(panel, HTML, 'div', named('details'), HINT);

    // East Asian characters and emoji take two columns.
    function columnsOf(character) {
        return character.codePointAt(0) >= 0x1100 ? 2 : 1;
    }

    function fit(name, width) {
        const columns = Math.floor((width - 2 * PADDING) / CHARACTER_WIDTH);
        if (columns < 3)
            return '';
        let used = 0, shortened = '';
        for (const character of name) {
            used += columnsOf(character);
            if (used > columns)
                return shortened + '..';
            if (used <= columns - 2)
                shortened += character;
        }
        return name;
    }

    function place(frame, x, width) {
        frame.rect.setAttribute('x', x);
        frame.rect.setAttribute('width', width);
        const text = fit(frame.name, width);
        if (!text && !frame.label)
            return;
        frame.label ??= add(frame.group, SVG, 'text', {y: frame.y + BASELINE});
        frame.label.setAttribute('x', x + PADDING);
        frame.label.textContent = text;
    }

    function zoom(target) {
        const scale = fullWidth / (target.end - target.start);
        for (const frame of frames) {
            const start = Math.max(frame.start, target.start);
            const end = Math.min(frame.end, target.end);
            frame.group.classList.toggle('hidden', start >= end);
            frame.group.classList.toggle('caller', frame.y > target.y);
            if (start < end)
                place(frame, left + (start - target.start) * scale, (end - start) * scale);
        }
        reset.disabled = target === root;
    }

    function percent(weight) {
        return `${(100 * weight / root.end).toFixed(2)}%`;
    }

    // The share is of the whole profile, whatever the zoom.
    function search() {
        const wanted = field.value.toLowerCase();
        let weight = 0, unknown = 0, countedUpTo = 0;
        for (const frame of frames) {
            const isMatch = wanted !== '' && frame !== root && frame.name.toLowerCase().includes(wanted);
            frame.group.classList.toggle('match', isMatch);
            if (frame.start < countedUpTo)
                continue; // one of its callers matched
            if (isMatch) {
                weight += frame.end - frame.start;
                countedUpTo = frame.end;
            } else {
                unknown += frame.omitted;
            }
        }
        const caveat = unknown ? ` (${percent(unknown)} is in frames too narrow to draw or search)` : '';
        matched.textContent = wanted ? `Matched: ${percent(weight)} of all${caveat}` : '';
    }

    function frameAt(event) {
        return frameOfGroup.get(event.target.closest('[data-start]'));
    }

    page.addEventListener('click', (event) => {
        const frame = frameAt(event);
        if (frame)
            zoom(frame);
    });
    // The amount is first because a long name is cut at the edge.
    page.addEventListener('mouseover', (event) => {
        const frame = frameAt(event);
        details.textContent = frame ? `${frame.amount}: ${frame.name}` : HINT;
    });
    reset.addEventListener('click', () => zoom(root));
    field.addEventListener('input', search);
    window.addEventListener('keydown', (event) => {
        const isFind = event.key === 'f' && isAlone && (event.ctrlKey || event.metaKey);
        if (isFind || (event.key === '/' && isAlone && event.target !== field)) {
            field.focus({preventScroll: true});
            field.select();
        } else if (event.key === 'Escape' && field.value) {
            field.value = '';
            search();
        } else if (event.key === 'Escape') {
            zoom(root);
        } else {
            return;
        }
        event.preventDefault();
    });

    if (!isAlone)
        return;

    // A deep graph is taller than the window. It opens at its root, and the controls stay in view.
    function followScroll() {
        bar.setAttribute('transform', `translate(0 ${Math.max(window.scrollY, 0)})`);
    }
    window.addEventListener('scroll', followScroll);
    window.addEventListener('load', () => {
        window.scrollTo(0, page.height.baseVal.value);
        followScroll();
    });
})();
