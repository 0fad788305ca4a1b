"""The text of an event that PostgreSQL's trigram index holds: all that a search could find in it.

A migration builds the index from this. Change it only with another that builds it again.
"""

# The two events of a write that goes well hold only the bill's id, so they cost the workers little.
# The three before them leave out the ids that their case and operation have indexes for.
EVENT_TEXT = """UPPER(CASE
    WHEN name IN ('operation.dispatching', 'operation.confirmed') AND actor = 'erpcontrol'
        AND data @> '{"attempt": 1, "detail": ""}'
    THEN NULLIF(data -> 'erp_id', '""')::text
    WHEN name IN ('proposal.made', 'proposal.approved', 'operation.ready')
    THEN actor || jsonb_path_query_array(
        data - '{digest,operation,evidence,document,expires_at,shadow,state}'::text[], '$.*'
    )::text || COALESCE(LEFT(data ->> 'evidence', 8), '')
        || ' ' || COALESCE(LEFT(data ->> 'document', 8), '')
    ELSE actor || jsonb_path_query_array(data, '$.*')::text
END)"""
