// A server with an event loop, libuv's pool and idle worker threads, which keeps itself under load.
'use strict';
const crypto = require('crypto');
const http = require('http');
const { Worker } = require('worker_threads');

const agent = new http.Agent({ keepAlive: true });

function ask() {
  http.get({ host: '127.0.0.1', port: 8080, agent }, (reply) => reply.resume().on('end', () => setTimeout(ask, 40)));
}

const server = http.createServer((request, reply) => crypto.pbkdf2('a', 'b', 10, 16, 'sha256', (_, key) => reply.end(key)));
server.listen(8080, '127.0.0.1', () => {
  for (let i = 0; i < 4; i++) ask();
  new Worker('Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)', { eval: true }).on('online', () => console.log('ready'));
});
setTimeout(() => process.exit(), 900000);
