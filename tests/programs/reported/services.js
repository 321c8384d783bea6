// node services.js proxy|statsd|forum
const dgram = require('dgram');
const fs = require('fs');
const http = require('http');

const ready = () => console.log('ready');

// Node 17 to 19 try only the first address of a name. The option makes later releases do the same.
function proxy() {
    http.createServer((request, response) => {
        http.get({host: 'localhost', port: 8000, autoSelectFamily: false}, reply => reply.pipe(response))
            .on('error', () => response.writeHead(502).end());
    }).listen(3000, ready);
}

function statsd() {
    let timers = {};
    dgram.createSocket('udp4', function onPacket(packet) {
        const [key, value] = packet.toString().split(/[:|]/);
        (timers[key.replace(/[^\w.-]/g, '')] ??= []).push(Number(value));
        fs.appendFileSync('/tmp/debug.log', `${new Date().toISOString()} ${packet}\n`);
    }).bind(8125, ready);
    setInterval(function flush() {
        Object.values(timers).forEach(values => values.sort((a, b) => a - b));
        timers = {};
        fs.writeFileSync('/tmp/debug.log', '');
    }, 1000);
}

function renderMarkup(post) {
    return post.replace(/\[b\]((?:\w+\s?)+)\[\/b\]/g, '<b>$1</b>');
}

function forum() {
    http.createServer((request, response) => {
        let post = '';
        request.on('data', part => post += part);
        request.on('end', function onPost() {
            console.log(request.method, request.url);
            response.end(renderMarkup(post));
        });
    }).listen(3000, ready);
}

({proxy, statsd, forum})[process.argv[2]]();
