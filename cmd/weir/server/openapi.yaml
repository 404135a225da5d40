openapi: 3.1.0
info:
  title: weir
  version: "1"
  description: |
    Submits scripts to a weir server, publishes events and follows queries.

    Every route but `/healthz` needs the token, and answers 401 without it. Any route answers 403 to a
    request from another origin or for another host, and 503 past the limit on connections.
    The body of a refusal is a `Problem`.
security:
  - token: []
  - session: []
paths:
  /:
    get:
      operationId: console
      summary: The console
      description: Its other files lie below `/`. `/#token=TOKEN` signs in; a fragment never leaves the browser.
      responses:
        "200": {description: The console's page., content: {text/html: {}}}
        "401": {description: A sign-in page., content: {text/html: {}}}
  /healthz:
    get:
      operationId: health
      summary: Whether the process answers
      security: []
      responses:
        "200": {description: It does., content: {text/plain: {}}}
  /readyz:
    get:
      operationId: readiness
      summary: Whether the server takes work
      responses:
        "200": {description: It does., content: {text/plain: {}}}
        "503": {$ref: "#/components/responses/Refused"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}
  /openapi.yaml:
    get:
      operationId: openapi
      summary: This file
      responses:
        "200": {description: This file., content: {application/yaml: {}}}
  /v1/session:
    post:
      operationId: signIn
      summary: Sign a browser in
      description: The cookie lasts 12 hours, or until the server stops. It counts only on requests from the server's own pages.
      security:
        - token: []
      responses:
        "204": {description: The cookie is set.}
    delete:
      operationId: signOut
      summary: Sign a browser out
      responses:
        "204": {description: The session is over.}
  /v1/statements:
    post:
      operationId: submit
      summary: Apply a script, all of it or none
      description: |
        The answer starts once the script is applied and stored. Named queries and `INSERT ... SELECT` run on in the server.
        A bare `SELECT` gives its rows in the answer until its input ends or the client leaves.
      parameters:
        - name: format
          in: query
          description: |
            `jsonl`, `csv`, `table` and `trace` give what `weir run --format` prints. Among the rows, `jsonl` has
            `{"_notice": "..."}` for a notice and `{"_bad_row": BadRow}` for each of the first 100 bad rows; then `{"_bad_rows": N}`
            if there were any, and `{"_error": "..."}` if the run has failed. `frames` gives a `Frame` on each line.
            `batches` is for weir's own client, and may change with its version.
          schema: {type: string, enum: [jsonl, csv, table, trace, frames, batches], default: jsonl}
        - name: mode
          in: query
          description: |
            `run` does what `weir run --connect` does: named queries print too, and a script that is complete in itself
            runs apart from the catalog. A script that moves time runs apart in both modes.
          schema: {type: string, enum: [apply, run], default: apply}
        - $ref: "#/components/parameters/Timed"
      requestBody: {$ref: "#/components/requestBodies/Script"}
      responses:
        "200":
          description: The script is applied.
          headers:
            Weir-Status:
              description: A trailer with the status that `weir run` would end with.
              schema: {type: integer}
          content:
            application/x-ndjson:
              schema:
                anyOf: [{type: object, description: A row.}, {$ref: "#/components/schemas/Frame"}]
            text/csv: {}
            text/plain: {}
        "400": {$ref: "#/components/responses/Refused"}
        "403": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/Refused"}
        "422": {$ref: "#/components/responses/Refused"}
        "429": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Refused"}
  /v1/check:
    post:
      operationId: check
      summary: Compile a script against the catalog, and apply nothing
      requestBody: {$ref: "#/components/requestBodies/Script"}
      responses:
        "204": {description: It compiles.}
        "400": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/Refused"}
        "422": {$ref: "#/components/responses/Refused"}
  /v1/requests:
    post:
      operationId: request
      summary: Apply a script, and leave its queries to be followed
      description: The REPL uses this. A bare `SELECT` ends unless it is followed, with its ticket, within a minute.
      parameters:
        - {name: check, in: query, description: Only compiles., schema: {type: boolean, default: false}}
        - {name: attach, in: query, description: Gives named queries a ticket too., schema: {type: boolean, default: false}}
      requestBody: {$ref: "#/components/requestBodies/Script"}
      responses:
        "200":
          description: The Go API's `Answer`, and a `problem` if work on a broker or a fault has failed.
          content: {application/json: {schema: {type: object}}}
        "4XX": {$ref: "#/components/responses/Refused"}
  /v1/catalog:
    get:
      operationId: catalog
      summary: The streams, tables, views, queries and functions
      responses:
        "200":
          description: The Go API's `Entry` for each.
          content: {application/json: {schema: {type: array, items: {type: object}}}}
  /v1/script:
    get:
      operationId: script
      summary: The catalog as a script, without its secrets
      parameters:
        - {name: folder, in: query, description: The folder that its paths are relative to., schema: {type: string}}
      responses:
        "200":
          description: The script.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Script"}}
  /v1/queries/{name}:
    get:
      operationId: query
      summary: How a query stands
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200":
          description: The Go API's `QueryStatus`.
          content: {application/json: {schema: {type: object}}}
        "404": {$ref: "#/components/responses/Refused"}
  /v1/status:
    get:
      operationId: status
      summary: The catalog, the event network and the latest bad rows
      description: Counts only grow while a query runs, so two answers give rates.
      responses:
        "200":
          description: A snapshot.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Status"}}
  /v1/queries/{name}/follow:
    get:
      operationId: follow
      summary: Follow a query by server-sent events
      description: |
        | event | data |
        | --- | --- |
        | `start` | A `Shape`. |
        | none (`message`) | One row as in `jsonl`. A relation's rows have `_op`, and its present rows come first. |
        | `rows` | With `batch=true`, in place of single rows: several JSON lines, in whole steps. |
        | `end` | An `Ending`. The server then closes the connection. |

        A comment comes every 15 seconds.
      parameters:
        - $ref: "#/components/parameters/Name"
        - {name: batch, in: query, schema: {type: boolean, default: false}}
        - {name: recent, in: query, description: Starts a stream with up to so many of its latest rows., schema: {type: integer, minimum: 0, maximum: 1000}}
        - {name: ticket, in: query, description: "From `/v1/requests`: follows from the first row.", schema: {type: string}}
        - {name: format, in: query, description: For weir's own client., schema: {type: string, enum: [batches]}}
        - $ref: "#/components/parameters/Timed"
      responses:
        "200": {description: The events., content: {text/event-stream: {}}}
        "404": {$ref: "#/components/responses/Refused"}
        "429": {$ref: "#/components/responses/Refused"}
  /v1/queries/{name}/why:
    get:
      operationId: why
      summary: What holds a query's result back
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200":
          description: The answer to `WHY`.
          content:
            application/json:
              schema:
                type: object
                properties:
                  operators: {type: string, description: A line for each operator with the rows that it has given.}
                  sentence: {type: string}
        "404": {$ref: "#/components/responses/Refused"}
  /v1/streams/{name}/events:
    post:
      operationId: publishEvents
      summary: Add events to a stream or a table that takes INSERT
      parameters:
        - $ref: "#/components/parameters/Name"
      requestBody:
        required: true
        description: CSV with a header if the type is `text/csv`. Otherwise JSON lines, one object or an array of objects.
        content: {application/x-ndjson: {}, application/json: {}, text/csv: {}}
      responses: &published
        "200":
          description: All are taken, and stored if the server has `--state`.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        "400": {$ref: "#/components/responses/Refused"}
        "404": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/Refused"}
        "429": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Refused"}
  /v1/topics/{name}/messages:
    post:
      operationId: publishToTopic
      summary: Send messages to topic://name, all or none
      parameters: &sending
        - $ref: "#/components/parameters/Name"
        - name: properties
          in: query
          description: Top-level fields that also become message properties, for selectors. Commas part them.
          schema: {type: string}
      requestBody: &messages
        required: true
        description: CSV with a header if the type is `text/csv`. Otherwise JSON lines, one object or an array of objects.
        content: {application/x-ndjson: {}, application/json: {}, text/csv: {}}
      responses: *published
  /v1/queues/{name}/messages:
    post:
      operationId: publishToQueue
      summary: Send messages to queue://name, all or none
      parameters: *sending
      requestBody: *messages
      responses: *published
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    session: {type: apiKey, in: cookie, name: weir_session, description: The server's port is appended to the name.}
  parameters:
    Name: {name: name, in: path, required: true, schema: {type: string}}
    Timed:
      name: timed
      in: query
      description: 'In events and frames, gives each row as `{"time": "2026-01-01T09:00:00Z", "op": "+", "row": {...}}`.'
      schema: {type: boolean, default: false}
  requestBodies:
    Script:
      required: true
      description: The script's text, under any content type but the second here.
      content:
        "*/*": {schema: {type: string}}
        application/vnd.weir.scripts+json: {schema: {$ref: "#/components/schemas/Submission"}}
  responses:
    Refused:
      description: |
        Nothing was done. 400 is a script that does not compile or a bad event, 403 a folder or host that is not allowed, 404 an unknown name, 413 a body past its limit,
        422 a source that cannot be reached, 429 too much at once, and 503 a server that is stopping.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Problem"}}
  schemas:
    Problem:
      type: object
      required: [error]
      properties:
        error: {type: string, description: "The whole message, with the place and a caret under it if there is one."}
        message: {type: string, description: The cause alone. This and the next come with a place in a script.}
        hint: {type: string}
        file: {type: string}
        line: {type: integer, description: From 1.}
        column: {type: integer, description: "From 1, in code points."}
        end_line: {type: integer}
        end_column: {type: integer, description: Just past the place.}
        status: {type: integer, description: The status that `weir run` would end with.}
    Submission:
      type: object
      required: [scripts]
      properties:
        scripts: {type: array, description: They are applied as one., items: {$ref: "#/components/schemas/Script"}}
        included: {type: array, description: "The file of each INCLUDE, in turn. Without them INCLUDE reads the allowed folders.", items: {$ref: "#/components/schemas/Script"}}
        parameters: {type: object, description: "The values of `${name}`.", additionalProperties: {type: string}}
        trace: {type: boolean, description: "Asks for whole instants, and for finite input in order of time."}
    Script:
      type: object
      required: [text]
      properties:
        name: {type: string, description: What messages call it.}
        text: {type: string}
        folder: {type: string, description: "Where its relative paths start, if that folder of the server is allowed."}
    Column:
      type: object
      properties:
        name: {type: string}
        type: {type: string, examples: [BIGINT, "DECIMAL(10,2)"]}
    Shape:
      type: object
      properties:
        query: {type: string}
        columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
        relation: {type: boolean, description: Rows have `_op`.}
    Ending:
      type: object
      properties:
        reason: {type: string, enum: [ended, failed, cut_off, shutdown], description: A dropped query has `ended`.}
        error: {type: string}
    Report:
      type: object
      description: The answer to SHOW, DESCRIBE, EXPLAIN, WHY, RETRY or ABORT. It has columns and rows, or text.
      properties:
        columns: {type: array, items: {type: string}}
        rows: {type: array, items: {type: array, items: {type: string}}}
        numbers: {type: array, description: The columns whose cells are whole numbers or empty., items: {type: string}}
        text: {type: string}
    BadRow:
      type: object
      properties:
        source: {type: string}
        query: {type: string}
        position: {type: string}
        reason: {type: string}
        raw: {type: string}
        time: {type: string, format: date-time, description: "In a `Status`, when it was found."}
    Frame:
      type: object
      description: It has one of these. An empty frame keeps the connection alive.
      properties:
        started: {type: array, description: The queries that run on in the server., items: {type: string}}
        shapes: {type: array, description: "The bare queries, before their rows.", items: {$ref: "#/components/schemas/Shape"}}
        rows: {type: array, description: "Rows as in `jsonl`, with `_query` if there are several shapes.", items: {type: object}}
        query: {type: string, description: "With `timed=true`, beside `rows`: whose they are."}
        report: {$ref: "#/components/schemas/Report"}
        notice: {type: string}
        bad_row: {$ref: "#/components/schemas/BadRow"}
        end:
          type: object
          description: The last frame.
          properties:
            status: {type: integer, description: The status that `weir run` would end with.}
            bad_rows: {type: integer}
            problem: {$ref: "#/components/schemas/Problem"}
    Receipt:
      type: object
      properties:
        accepted: {type: integer}
        notice: {type: string, description: Such as that a topic has no subscriber to keep them for.}
    Status:
      type: object
      properties:
        version: {type: string}
        now: {type: string, format: date-time}
        started: {type: string, format: date-time}
        durable: {type: boolean, description: The server has `--state`.}
        streams:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              kind: {type: string, enum: [stream, table, view]}
              columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
              from: {type: string, description: "Its addresses, or a view's query."}
              takes: {type: boolean, description: Events can be published to it.}
              sent: {type: integer}
              kept_bytes: {type: integer, description: What waits for queries.}
        queries:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              statement: {type: string}
              state: {type: string, enum: [running, paused, ended, failed]}
              error: {type: string}
              columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
              relation: {type: boolean}
              bare: {type: boolean, description: "It is a `SELECT` that only its own client reads."}
              destination: {type: string}
              rows_in: {type: integer}
              rows_out: {type: integer}
              bad_rows: {type: integer}
              lag_seconds: {type: number, description: Absent where time need not keep up with the clock.}
              state_bytes: {type: integer}
              followers: {type: integer}
        nodes:
          type: array
          description: The event network.
          items:
            type: object
            properties:
              id: {type: string}
              kind: {type: string, enum: [source, operator, destination]}
              label: {type: string}
              detail: {type: string}
              inputs: {type: array, description: The ids of the nodes that it reads., items: {type: string}}
              queries: {type: array, description: The queries whose rows pass through it., items: {type: string}}
              rows: {type: integer, description: How many it has given.}
              state_bytes: {type: integer}
              lag_seconds: {type: number}
              result: {type: boolean, description: It stands for the query that its label names.}
        bad_rows: {type: integer}
        latest_bad_rows: {type: array, description: Oldest first., items: {$ref: "#/components/schemas/BadRow"}}
        checkpoints: {type: integer}
        checkpoint_age_seconds: {type: number}
        checkpoint_duration_seconds: {type: number}
        faults: {type: integer}
        followers: {type: integer}
