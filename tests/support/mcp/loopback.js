// Loaded with `node --import`, it keeps a server that names no host on loopback, and prints its port.
import { Server } from "node:net";

// Giving `listen` a host would make it bind later, and callers ask for the port at once.
const bind = Server.prototype._listen2;

Server.prototype._listen2 = function (host, port, family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  console.log(`listening on port ${this.address().port}`);
};
